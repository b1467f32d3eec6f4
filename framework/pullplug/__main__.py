from pullplug.cli import main

main()
