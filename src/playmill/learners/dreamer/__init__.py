"""DreamerV3 (Hafner and others, 2023): a world model learnt from replay, and a policy learnt inside it."""
