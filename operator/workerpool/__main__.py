from workerpool.cli.entry import main

main()
