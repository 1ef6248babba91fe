"""The racing trainer as a service: orders wait in a folder, and each is trained in a process of its own."""
