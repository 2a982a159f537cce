from core_lanes.cli import main

main()
