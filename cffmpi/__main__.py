from cffmpi.cli import main

main()
