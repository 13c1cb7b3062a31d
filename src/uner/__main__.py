from uner.cli import main

main()
