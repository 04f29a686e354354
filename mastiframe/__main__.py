from mastiframe.cli import main

raise SystemExit(main())
