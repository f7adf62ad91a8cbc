from fairseq_indic.cli.main import main

main()
