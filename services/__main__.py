from timbrel.cli.main import main

main()
