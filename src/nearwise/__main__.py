from nearwise.cli import main

main()
