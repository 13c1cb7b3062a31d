title: uner
description: Multilingual named entity recognition for spaCy, on the Universal NER corpora.

# Override a variable after the directory: weasel run all . --vars.size small --vars.langs da,pt
vars:
  source: ""            # a directory of clones to read instead of downloading; default $UNER_DATA
  size: auto            # small, base or large; auto is the size in `work`, or else large on a GPU and base on a CPU
  langs: all            # the monolingual models: all, none, or a list such as da,pt
  encoder: ""           # a Hugging Face name or a directory; default: the size's encoder
  teacher: ""           # the size of a trained model to distil the multilingual one from
  noncommercial: false  # train every model on non-commercial corpora too
  set: ""               # config overrides, such as recipe.joint.epochs=1,system.seed=2
  seeds: ""             # separate runs, such as 0,1,2, reported as mean and standard deviation
  overwrite: false      # replace models and checkpoints that were trained with other settings or data
  name: uner_trf        # the wheels' name, after the language
  version: ""           # the wheels' version for publishing; by default it is derived from the weights
  catalogue: corpus/catalogue.toml
  work: "."             # the output directory
  llm_url: ""           # an OpenAI-compatible server for the annotate step, such as http://localhost:8080/v1
  llm_model: ""
  llm_sentences: 0      # the number of sentences to annotate in each set; 0 for all

workflows:
  all: [fetch, convert, train, evaluate, package]
  paper: [fetch, convert, stats, agree, propn, pud, transfer, compare, annotate, report]

# No command lists outputs. Weasel's lock remembers one run of each, whereas these steps
# track their inputs for each corpus and model, and skip whatever is up to date.
# Quote an option as "--name=value": that allows spaces and apostrophes, and uner strips the quotes that
# Weasel keeps on Windows.
commands:
  - name: fetch
    help: Download the corpora, and check them against their pins
    deps: ["${vars.catalogue}"]
    script:
      - &fetch python -m uner fetch "--source=${vars.source}" "--catalogue=${vars.catalogue}" "--work=${vars.work}"

  - name: convert
    help: Convert the corpora to DocBins
    script:
      - &convert python -m uner convert "--work=${vars.work}"

  - name: train
    help: Train the multilingual model, then the monolingual ones
    script:
      - >-
        python -m uner train --size=${vars.size} "--seeds=${vars.seeds}" "--langs=${vars.langs}" "--encoder=${vars.encoder}"
        "--teacher=${vars.teacher}" --noncommercial=${vars.noncommercial} "--set=${vars.set}"
        --overwrite=${vars.overwrite} "--catalogue=${vars.catalogue}" "--work=${vars.work}"

  - name: evaluate
    help: Score the models on the test sets
    script:
      - >-
        python -m uner evaluate --size=${vars.size} "--seeds=${vars.seeds}" "--langs=${vars.langs}"
        "--catalogue=${vars.catalogue}" "--work=${vars.work}"

  - name: package
    help: Build a wheel for each model, and the multilingual model's lite wheel
    script:
      - >-
        python -m uner package --size=${vars.size} "--seeds=${vars.seeds}" "--langs=${vars.langs}" --name=${vars.name}
        --version=${vars.version} "--catalogue=${vars.catalogue}" "--work=${vars.work}"

  - name: distil
    help: Run `all` for the small model, with the trained model of `size` as its teacher
    script:
      - *fetch
      - *convert
      - >-
        python -m uner train --size=small "--seeds=${vars.seeds}" "--langs=${vars.langs}" "--encoder=${vars.encoder}"
        --teacher=${vars.size} --noncommercial=${vars.noncommercial} "--set=${vars.set}"
        --overwrite=${vars.overwrite} "--catalogue=${vars.catalogue}" "--work=${vars.work}"
      - >-
        python -m uner evaluate --size=small "--seeds=${vars.seeds}" "--langs=${vars.langs}"
        "--catalogue=${vars.catalogue}" "--work=${vars.work}"
      - >-
        python -m uner package --size=small "--seeds=${vars.seeds}" "--langs=${vars.langs}" --name=${vars.name}
        --version=${vars.version} "--catalogue=${vars.catalogue}" "--work=${vars.work}"

  - name: stats
    help: Compute corpus statistics, and compare them with the paper's
    script:
      - python -m uner stats "--work=${vars.work}"

  - name: agree
    help: Measure the agreement between zh_gsd and zh_gsdsimp
    script:
      - python -m uner agree "--work=${vars.work}"

  - name: propn
    help: Measure the overlap of entity words with proper nouns
    script:
      - python -m uner propn "--work=${vars.work}"

  - name: pud
    help: Measure the agreement between the PUD translations
    script:
      - python -m uner pud "--work=${vars.work}"

  - name: transfer
    help: Train a model on each corpus, and score it on every test set
    script:
      - >-
        python -m uner transfer --size=${vars.size} "--encoder=${vars.encoder}" "--set=${vars.set}"
        --overwrite=${vars.overwrite}
        "--catalogue=${vars.catalogue}" "--work=${vars.work}"

  - name: compare
    help: Compare the multilingual and single-corpus models, and classify their errors
    script:
      - python -m uner compare --size=${vars.size} "--work=${vars.work}"

  - name: annotate
    help: Label the test sets with a language model, if llm_url names a server
    script:
      - >-
        python -m uner annotate "--url=${vars.llm_url}" "--model=${vars.llm_model}" --sentences=${vars.llm_sentences}
        "--source=${vars.source}" "--catalogue=${vars.catalogue}" "--work=${vars.work}"

  - name: report
    help: Write an HTML report of all results
    script:
      - python -m uner report --size=${vars.size} "--work=${vars.work}"

  - name: demo
    help: Run the workflow on the bundled sample, install its wheel, and tag some sentences
    script:
      - >-
        python -m weasel run all . --vars.catalogue corpus/sample/catalogue.toml --vars.size demo
        --vars.langs none --vars.name uner_demo --vars.work demo --vars.overwrite true
      - pip install --quiet --force-reinstall --no-deps --no-index --find-links demo/packages xx_uner_demo
      - python scripts/demo.py
