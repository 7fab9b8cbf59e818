import sys

from sparring_unity.learn import main

sys.exit(main())
