from hbim.cli import main

main()
