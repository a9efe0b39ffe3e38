from anysampler.cli import main

raise SystemExit(main())
