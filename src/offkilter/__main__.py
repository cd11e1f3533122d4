from offkilter.cli.app import main

main()
