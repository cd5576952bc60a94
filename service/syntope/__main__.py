from syntope.cli import main

main()
