from carmtui.cli.main import main

main()
