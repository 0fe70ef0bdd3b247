from mojiokoshi_relay.cli import main

main()
