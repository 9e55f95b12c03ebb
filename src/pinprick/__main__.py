import sys

from pinprick.cli import main

sys.exit(main())
