from zslkeras.cli import main

main()
