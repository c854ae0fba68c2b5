from workerpool.cli.main import main

main()
