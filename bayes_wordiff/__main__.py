from bayes_wordiff.cli import main

main()
