from clippyops.cli import main

main()
