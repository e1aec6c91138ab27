metrics:
  - reports/${scale}/metrics.json
plots:
  - reports/${scale}/curves:
      x: step
      y: score
# `vlrepro sync` writes these stages from the plan in src/vlrepro/plan. Your own are kept.
stages:
  raw:
    cmd: snakemake --cores all raw
    deps:
      - src/vlrepro/config
      - src/vlrepro/datasets/archives.py
      - src/vlrepro/datasets/conllu.py
      - src/vlrepro/datasets/demo/__init__.py
      - src/vlrepro/datasets/demo/archives.py
      - src/vlrepro/datasets/demo/bert.py
      - src/vlrepro/datasets/demo/captions.py
      - src/vlrepro/datasets/demo/questions.py
      - src/vlrepro/datasets/demo/scenes.py
      - src/vlrepro/datasets/demo/servers.py
      - src/vlrepro/datasets/demo/treebank.py
      - src/vlrepro/datasets/demo/vilbert.py
      - src/vlrepro/datasets/records.py
      - src/vlrepro/errors.py
      - src/vlrepro/files.py
      - src/vlrepro/metrics/__init__.py
      - src/vlrepro/metrics/captions.py
      - src/vlrepro/metrics/java.py
      - src/vlrepro/parsing/download.py
      - src/vlrepro/parsing/parser.py
      - src/vlrepro/plan
      - src/vlrepro/progress.py
      - src/vlrepro/sources/download.py
      - src/vlrepro/sources/fetch.py
      - src/vlrepro/sources/manifest.py
      - src/vlrepro/sources/transfer.py
      - src/vlrepro/sources/weights.py
      - src/vlrepro/tasks/caption_score.py
      - src/vlrepro/tasks/examples.py
      - src/vlrepro/text/wordpiece.py
    params:
      - mirror
      - ablations
      - variants
      - sources
      - published_features
      - only
      - datasets
      - ${scale}
    outs:
      - results/${scale}/raw:
          persist: true
  tables:
    cmd: snakemake --cores all tables
    deps:
      - results/${scale}/raw
      - src/vlrepro/config
      - src/vlrepro/datasets/archives.py
      - src/vlrepro/datasets/coco.py
      - src/vlrepro/datasets/conceptual.py
      - src/vlrepro/datasets/flickr30k.py
      - src/vlrepro/datasets/karpathy.py
      - src/vlrepro/datasets/records.py
      - src/vlrepro/datasets/refcoco.py
      - src/vlrepro/datasets/splits.py
      - src/vlrepro/datasets/vcr.py
      - src/vlrepro/datasets/vqa.py
      - src/vlrepro/datasets/vqa_cp.py
      - src/vlrepro/datasets/vqa_records.py
      - src/vlrepro/datasets/vqa_test.py
      - src/vlrepro/errors.py
      - src/vlrepro/files.py
      - src/vlrepro/metrics/grounding.py
      - src/vlrepro/metrics/vcr.py
      - src/vlrepro/metrics/vqa.py
      - src/vlrepro/plan
      - src/vlrepro/text/answers.py
      - src/vlrepro/text/words.py
    params:
      - ${scale}.data
      - ${scale}.captions
      - ablations
      - variants
      - sources
      - published_features
      - only
      - datasets
      - ${scale}.experiments
      - ${scale}.vqa_cp
      - ${scale}.vilbert
    outs:
      - results/${scale}/tables:
          persist: true
  images:
    cmd: snakemake --cores all images
    deps:
      - results/${scale}/raw
      - results/${scale}/tables
      - src/vlrepro/config
      - src/vlrepro/datasets/archives.py
      - src/vlrepro/datasets/corpus.py
      - src/vlrepro/datasets/images.py
      - src/vlrepro/datasets/records.py
      - src/vlrepro/errors.py
      - src/vlrepro/files.py
      - src/vlrepro/parallel.py
      - src/vlrepro/plan
      - src/vlrepro/progress.py
      - src/vlrepro/sources/fetch.py
      - src/vlrepro/sources/photographs.py
      - src/vlrepro/sources/transfer.py
    params:
      - mirror
      - ablations
      - variants
      - sources
      - published_features
      - only
      - datasets
      - ${scale}.experiments
      - ${scale}.vqa_cp
      - ${scale}.vilbert
    outs:
      - results/${scale}/images:
          persist: true
  parses:
    cmd: snakemake --cores all parses
    deps:
      - results/${scale}/raw
      - results/${scale}/tables
      - src/vlrepro/config
      - src/vlrepro/datasets/archives.py
      - src/vlrepro/datasets/conllu.py
      - src/vlrepro/devices.py
      - src/vlrepro/errors.py
      - src/vlrepro/files.py
      - src/vlrepro/parsing/parser.py
      - src/vlrepro/parsing/questions.py
      - src/vlrepro/parsing/train.py
      - src/vlrepro/plan
      - src/vlrepro/progress.py
      - src/vlrepro/text/trees.py
      - src/vlrepro/text/words.py
    params:
      - ${scale}.parser
      - ablations
      - variants
      - sources
      - published_features
      - only
      - datasets
      - ${scale}.experiments
      - ${scale}.vqa_cp
      - ${scale}.vilbert
    outs:
      - results/${scale}/parses:
          persist: true
  text:
    cmd: snakemake --cores all text
    deps:
      - results/${scale}/images
      - results/${scale}/parses
      - results/${scale}/raw
      - results/${scale}/tables
      - src/vlrepro/config
      - src/vlrepro/datasets/archives.py
      - src/vlrepro/datasets/corpus.py
      - src/vlrepro/datasets/glove.py
      - src/vlrepro/datasets/images.py
      - src/vlrepro/datasets/leakage.py
      - src/vlrepro/datasets/records.py
      - src/vlrepro/errors.py
      - src/vlrepro/files.py
      - src/vlrepro/metrics/vqa.py
      - src/vlrepro/nn/attention.py
      - src/vlrepro/nn/bert.py
      - src/vlrepro/nn/inputs.py
      - src/vlrepro/nn/speed.py
      - src/vlrepro/parallel.py
      - src/vlrepro/plan
      - src/vlrepro/progress.py
      - src/vlrepro/text/answers.py
      - src/vlrepro/text/captions.py
      - src/vlrepro/text/prepare.py
      - src/vlrepro/text/trees.py
      - src/vlrepro/text/wordpiece.py
      - src/vlrepro/text/words.py
      - src/vlrepro/vilbert/bert.py
      - src/vlrepro/vilbert/layout.py
    params:
      - ${scale}.text
      - ${scale}.data
      - ${scale}.captions
      - ${scale}.features
      - ablations
      - variants
      - sources
      - published_features
      - only
      - datasets
      - ${scale}.experiments
      - ${scale}.vqa_cp
      - ${scale}.vilbert
    outs:
      - results/${scale}/text:
          persist: true
  features:
    cmd: snakemake --cores all features
    deps:
      - results/${scale}/images
      - results/${scale}/raw
      - results/${scale}/tables
      - src/vlrepro/config
      - src/vlrepro/datasets/archives.py
      - src/vlrepro/datasets/demo/scenes.py
      - src/vlrepro/datasets/images.py
      - src/vlrepro/devices.py
      - src/vlrepro/errors.py
      - src/vlrepro/features/extraction.py
      - src/vlrepro/features/grids.py
      - src/vlrepro/features/importers.py
      - src/vlrepro/features/pooling.py
      - src/vlrepro/features/pretrained.py
      - src/vlrepro/features/regions.py
      - src/vlrepro/features/seeded.py
      - src/vlrepro/features/store.py
      - src/vlrepro/files.py
      - src/vlrepro/parallel.py
      - src/vlrepro/plan
      - src/vlrepro/progress.py
    params:
      - ${scale}.features
      - ablations
      - variants
      - sources
      - published_features
      - only
      - datasets
      - ${scale}.experiments
      - ${scale}.vqa_cp
      - ${scale}.vilbert
    outs:
      - results/${scale}/features:
          persist: true
  commonsense:
    cmd: snakemake --cores all commonsense
    deps:
      - results/${scale}/features
      - results/${scale}/images
      - results/${scale}/raw
      - results/${scale}/tables
      - src/vlrepro/commonsense/backbone.py
      - src/vlrepro/commonsense/confounders.py
      - src/vlrepro/commonsense/extraction.py
      - src/vlrepro/commonsense/objects.py
      - src/vlrepro/commonsense/training.py
      - src/vlrepro/config
      - src/vlrepro/datasets/archives.py
      - src/vlrepro/datasets/images.py
      - src/vlrepro/devices.py
      - src/vlrepro/errors.py
      - src/vlrepro/features/extraction.py
      - src/vlrepro/features/pooling.py
      - src/vlrepro/features/pretrained.py
      - src/vlrepro/features/store.py
      - src/vlrepro/files.py
      - src/vlrepro/metrics/grounding.py
      - src/vlrepro/models/vc_rcnn.py
      - src/vlrepro/nn/speed.py
      - src/vlrepro/parallel.py
      - src/vlrepro/plan
      - src/vlrepro/progress.py
      - src/vlrepro/training/__init__.py
      - src/vlrepro/training/compiling.py
      - src/vlrepro/training/graphs.py
      - src/vlrepro/training/loop.py
      - src/vlrepro/training/optimiser.py
      - src/vlrepro/training/precision.py
      - src/vlrepro/training/record.py
      - src/vlrepro/training/resume.py
      - src/vlrepro/training/run.py
      - src/vlrepro/training/step.py
      - src/vlrepro/training/task.py
      - src/vlrepro/training/together.py
    params:
      - ${scale}.commonsense
      - ${scale}.features
      - ablations
      - variants
      - sources
      - published_features
      - only
      - datasets
      - ${scale}.experiments
      - ${scale}.vqa_cp
      - ${scale}.vilbert
    outs:
      - results/${scale}/commonsense:
          persist: true
  runs:
    cmd: snakemake --cores all runs
    deps:
      - results/${scale}/commonsense
      - results/${scale}/features
      - results/${scale}/parses
      - results/${scale}/raw
      - results/${scale}/tables
      - results/${scale}/text
      - src/vlrepro/config
      - src/vlrepro/devices.py
      - src/vlrepro/errors.py
      - src/vlrepro/features/bank.py
      - src/vlrepro/features/store.py
      - src/vlrepro/files.py
      - src/vlrepro/metrics/cider.py
      - src/vlrepro/metrics/grounding.py
      - src/vlrepro/metrics/retrieval.py
      - src/vlrepro/metrics/vcr.py
      - src/vlrepro/metrics/vqa.py
      - src/vlrepro/models/__init__.py
      - src/vlrepro/models/acg.py
      - src/vlrepro/models/blind.py
      - src/vlrepro/models/blind_captioner.py
      - src/vlrepro/models/ca_gen.py
      - src/vlrepro/models/mcan.py
      - src/vlrepro/models/vilbert.py
      - src/vlrepro/models/vl_cmfnet.py
      - src/vlrepro/nn/attention.py
      - src/vlrepro/nn/bert.py
      - src/vlrepro/nn/blocks.py
      - src/vlrepro/nn/decoder.py
      - src/vlrepro/nn/inputs.py
      - src/vlrepro/nn/recurrent.py
      - src/vlrepro/nn/routing.py
      - src/vlrepro/nn/search.py
      - src/vlrepro/nn/spatial.py
      - src/vlrepro/nn/speed.py
      - src/vlrepro/parallel.py
      - src/vlrepro/plan
      - src/vlrepro/progress.py
      - src/vlrepro/tasks/caption_run.py
      - src/vlrepro/tasks/captioning.py
      - src/vlrepro/tasks/grounding.py
      - src/vlrepro/tasks/pairs.py
      - src/vlrepro/tasks/pretraining.py
      - src/vlrepro/tasks/retrieval.py
      - src/vlrepro/tasks/vcr.py
      - src/vlrepro/tasks/vilbert_vqa.py
      - src/vlrepro/tasks/vqa.py
      - src/vlrepro/tasks/vqa_run.py
      - src/vlrepro/text/answers.py
      - src/vlrepro/text/captions.py
      - src/vlrepro/text/trees.py
      - src/vlrepro/text/wordpiece.py
      - src/vlrepro/text/words.py
      - src/vlrepro/training/__init__.py
      - src/vlrepro/training/checkpoint.py
      - src/vlrepro/training/compiling.py
      - src/vlrepro/training/graphs.py
      - src/vlrepro/training/loop.py
      - src/vlrepro/training/optimiser.py
      - src/vlrepro/training/own_model.py
      - src/vlrepro/training/precision.py
      - src/vlrepro/training/record.py
      - src/vlrepro/training/resume.py
      - src/vlrepro/training/run.py
      - src/vlrepro/training/step.py
      - src/vlrepro/training/task.py
      - src/vlrepro/training/together.py
      - src/vlrepro/vilbert/bert.py
      - src/vlrepro/vilbert/layout.py
      - src/vlrepro/vilbert/start.py
    params:
      - seeds
      - ablations
      - variants
      - sources
      - published_features
      - only
      - datasets
      - ${scale}.experiments
      - ${scale}.vqa_cp
      - ${scale}.vilbert
    outs:
      - results/${scale}/runs:
          persist: true
  ensembles:
    cmd: snakemake --cores all ensembles
    deps:
      - results/${scale}/features
      - results/${scale}/parses
      - results/${scale}/runs
      - results/${scale}/tables
      - src/vlrepro/config
      - src/vlrepro/devices.py
      - src/vlrepro/errors.py
      - src/vlrepro/features/bank.py
      - src/vlrepro/features/store.py
      - src/vlrepro/files.py
      - src/vlrepro/metrics/vqa.py
      - src/vlrepro/models/__init__.py
      - src/vlrepro/models/ca_gen.py
      - src/vlrepro/nn/attention.py
      - src/vlrepro/nn/blocks.py
      - src/vlrepro/nn/inputs.py
      - src/vlrepro/nn/recurrent.py
      - src/vlrepro/nn/spatial.py
      - src/vlrepro/nn/speed.py
      - src/vlrepro/parallel.py
      - src/vlrepro/plan
      - src/vlrepro/tasks/vqa.py
      - src/vlrepro/tasks/vqa_ensemble.py
      - src/vlrepro/text/answers.py
      - src/vlrepro/text/trees.py
      - src/vlrepro/text/words.py
      - src/vlrepro/training/__init__.py
      - src/vlrepro/training/checkpoint.py
      - src/vlrepro/training/own_model.py
      - src/vlrepro/training/record.py
      - src/vlrepro/training/resume.py
      - src/vlrepro/training/task.py
      - src/vlrepro/training/together.py
    params:
      - seeds
      - ${scale}.ensembles
      - ablations
      - variants
      - sources
      - published_features
      - only
      - datasets
      - ${scale}.experiments
      - ${scale}.vqa_cp
      - ${scale}.vilbert
    outs:
      - results/${scale}/ensembles:
          persist: true
  predictions:
    cmd: snakemake --cores all predictions
    deps:
      - results/${scale}/commonsense
      - results/${scale}/ensembles
      - results/${scale}/features
      - results/${scale}/runs
      - results/${scale}/tables
      - src/vlrepro/config
      - src/vlrepro/datasets/archives.py
      - src/vlrepro/datasets/records.py
      - src/vlrepro/datasets/vqa_records.py
      - src/vlrepro/devices.py
      - src/vlrepro/errors.py
      - src/vlrepro/features/bank.py
      - src/vlrepro/features/store.py
      - src/vlrepro/files.py
      - src/vlrepro/metrics/cider.py
      - src/vlrepro/metrics/relational.py
      - src/vlrepro/metrics/vqa.py
      - src/vlrepro/models/__init__.py
      - src/vlrepro/models/acg.py
      - src/vlrepro/models/blind_captioner.py
      - src/vlrepro/nn/attention.py
      - src/vlrepro/nn/blocks.py
      - src/vlrepro/nn/decoder.py
      - src/vlrepro/nn/inputs.py
      - src/vlrepro/nn/search.py
      - src/vlrepro/nn/speed.py
      - src/vlrepro/parallel.py
      - src/vlrepro/plan
      - src/vlrepro/progress.py
      - src/vlrepro/tasks/caption_run.py
      - src/vlrepro/tasks/captioning.py
      - src/vlrepro/tasks/examples.py
      - src/vlrepro/tasks/submission.py
      - src/vlrepro/tasks/vqa_score.py
      - src/vlrepro/text/captions.py
      - src/vlrepro/text/words.py
      - src/vlrepro/training/__init__.py
      - src/vlrepro/training/checkpoint.py
      - src/vlrepro/training/compiling.py
      - src/vlrepro/training/graphs.py
      - src/vlrepro/training/loop.py
      - src/vlrepro/training/optimiser.py
      - src/vlrepro/training/own_model.py
      - src/vlrepro/training/precision.py
      - src/vlrepro/training/record.py
      - src/vlrepro/training/resume.py
      - src/vlrepro/training/run.py
      - src/vlrepro/training/step.py
      - src/vlrepro/training/task.py
      - src/vlrepro/training/together.py
    params:
      - seeds
      - ${scale}.captions
      - ablations
      - variants
      - sources
      - published_features
      - only
      - datasets
      - ${scale}.experiments
      - ${scale}.vqa_cp
      - ${scale}.vilbert
    outs:
      - results/${scale}/predictions:
          persist: true
  scores:
    cmd: snakemake --cores all scores
    deps:
      - results/${scale}/ensembles
      - results/${scale}/features
      - results/${scale}/predictions
      - results/${scale}/runs
      - results/${scale}/tables
      - src/vlrepro/config
      - src/vlrepro/datasets/archives.py
      - src/vlrepro/datasets/records.py
      - src/vlrepro/datasets/vqa_records.py
      - src/vlrepro/errors.py
      - src/vlrepro/features/store.py
      - src/vlrepro/files.py
      - src/vlrepro/metrics/__init__.py
      - src/vlrepro/metrics/captions.py
      - src/vlrepro/metrics/grounding.py
      - src/vlrepro/metrics/java.py
      - src/vlrepro/metrics/relational.py
      - src/vlrepro/metrics/retrieval.py
      - src/vlrepro/metrics/vcr.py
      - src/vlrepro/metrics/vqa.py
      - src/vlrepro/plan
      - src/vlrepro/tasks/caption_score.py
      - src/vlrepro/tasks/examples.py
      - src/vlrepro/tasks/submission.py
      - src/vlrepro/tasks/transfer_score.py
      - src/vlrepro/tasks/vqa_score.py
    params:
      - seeds
      - ${scale}.captions
      - ablations
      - variants
      - sources
      - published_features
      - only
      - datasets
      - ${scale}.experiments
      - ${scale}.vqa_cp
      - ${scale}.vilbert
    outs:
      - results/${scale}/scores:
          persist: true
  report:
    cmd: snakemake --cores all report
    deps:
      - results/${scale}/commonsense
      - results/${scale}/ensembles
      - results/${scale}/features
      - results/${scale}/images
      - results/${scale}/parses
      - results/${scale}/predictions
      - results/${scale}/raw
      - results/${scale}/runs
      - results/${scale}/scores
      - results/${scale}/tables
      - results/${scale}/text
      - src/vlrepro
    params:
      - params.yaml:
    outs:
      - reports/${scale}:
          persist: true
          cache: false
