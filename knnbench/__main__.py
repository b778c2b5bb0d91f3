from knnbench.cli import main

main()
