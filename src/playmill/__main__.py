from playmill.cli.main import main

main()
