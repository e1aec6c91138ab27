from vlrepro.cli import main

main()
