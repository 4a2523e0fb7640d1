from scoreprior.cli import main

raise SystemExit(main())
