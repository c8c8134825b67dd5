import sys

from seq2seq_ctx.cli.main import main

sys.exit(main())
