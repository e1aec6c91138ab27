# Every setting is explained in docs/parameters.md. So are the defaults of those left out.

# Which of the three sections below runs: demo, sample or paper.
scale: demo
# Whether the variants that are ablations run too: true, false, or auto, which is true at paper scale alone.
ablations: auto
seeds: [0]
# auto uses a GPU wherever one is present. The others are cpu and cuda.
device: auto
# A folder or URL that holds the archives and their SHA256SUMS, in place of the official addresses.
mirror: null
# Other addresses for single archives, as in `glove: {urls: [/data/glove.6B.zip]}`.
sources: {}
# Whether the papers' own features are imported where they exist. With false, all are extracted here.
published_features: true
# A folder of finished features that a lab shares. Whoever may write there fills it.
feature_cache: null
# Patterns of the experiments to run, as in `[mcan, "pets-*"]`. With null, all do.
only: null
# Your own photographs, as in `pets: {images: photos, captions: captions.csv}`; see docs/extending.md.
datasets: {}

# Each is an experiment or an ensemble of the chosen scale, with a few settings replaced.
variants:
  ca-gen-cp: {base: ca-gen, task: vqa-cp, ablation: false}
  blind-cp: {base: blind, task: vqa-cp, ablation: false}
  ted: {base: ted-acg, model: {fusion: none}, ablation: false}
  vilbert-blind:
    base: vilbert
    ablation: false
    model: {blind: true}
    transfer: {start: bert, vqa: null, vqa_test: null, grounding: null, retrieval: null, zero_shot: null}
  # For VQA's test server.
  vl-cmfnet-test:
    {base: vl-cmfnet, task: vqa-test, train_on: [train, val, genome], ablation: false, scales: [paper]}
  mcan-test:
    {base: mcan, task: vqa-test, train_on: [train, val, genome], ablation: false, scales: [paper]}
  ca-gen-test:
    {base: ca-gen, task: vqa-test, train_on: [train, val], ablation: false, scales: [paper]}
  ted-vc: {base: ted-acg, model: {fusion: once}}
  ted-fvc: {base: ted-acg, model: {fusion: every-layer}}
  ca-gen-0-layers: {base: ca-gen, model: {layers: 0}}
  ca-gen-1-layer: {base: ca-gen, model: {layers: 1}}
  ca-gen-gru: {base: ca-gen, model: {question_encoder: gru}}
  no_dsa: {base: vl-cmfnet, model: {dsa: false}}
  no_gates: {base: vl-cmfnet, model: {gates: false}}
  no_aggregation: {base: vl-cmfnet, model: {aggregation_layers: 0}}
  as_printed:
    base: vl-cmfnet
    model: {routing: mix-masks, share_across_layers: true}
    training: {shrink: 0.25, decay: []}
  depth_2: {base: vl-cmfnet, model: {language_layers: 2, vision_layers: 2, fusion_layers: 2}}
  depth_4: {base: vl-cmfnet, model: {language_layers: 4, vision_layers: 4, fusion_layers: 4}}
  depth_6: {base: vl-cmfnet, model: {language_layers: 6, vision_layers: 6, fusion_layers: 6}}
  depth_8: {base: vl-cmfnet, model: {language_layers: 8, vision_layers: 8, fusion_layers: 8}}
  depth_10: {base: vl-cmfnet, model: {language_layers: 10, vision_layers: 10, fusion_layers: 10}}
  depth_12: {base: vl-cmfnet, model: {language_layers: 12, vision_layers: 12, fusion_layers: 12}}
  vilbert-from-bert: {base: vilbert, transfer: {start: bert, zero_shot: null}}
  single-stream: {base: vilbert, model: {streams: 1}, transfer: {retrieval: null, zero_shot: null}}
  single-stream-from-bert:
    base: vilbert
    model: {streams: 1}
    transfer: {start: bert, retrieval: null, zero_shot: null}
  vilbert-depth-2: {base: vilbert, model: {depth: 2}}
  # The small scales' BERTs have two layers.
  vilbert-depth-4: {base: vilbert, model: {depth: 4}, scales: [paper]}
  vilbert-depth-8: {base: vilbert, model: {depth: 8}, scales: [paper]}

# Drawn scenes. Needs no network, GPU or Java.
demo:
  data:
    images: {train: 3000, val: 500}
    seed: 0
  vqa_cp: resplit
  text: {glove_width: 50, min_answer_count: 2, answers_from: train}
  parser: {kind: trained, steps: 200}
  captions:
    min_word_count: 1
    scoring: {tokenizer: whitespace, meteor: false}
  features:
    regions: {extractor: seeded-regions, width: 64}
    grid: {extractor: seeded-grid, width: 64, cells: 4}
  commonsense:
    backbone: {model: null, short_side: 64, long_side: 64}
    model: {frozen: true, pyramid_width: 8, width: 64}
    training: {epochs: 1, batch_size: 32, rate: 3.0e-3}
    batch_size: 64
  vilbert: {corpus: conceptual-captions, zero_shot_on: flickr30k}
  experiments:
    vl-cmfnet:
      features: grid
      model:
        name: vl-cmfnet
        width: 48
        heads: 4
        ff_width: 96
        mlp_width: 48
        dropout: 0.0
        language_layers: 2
        vision_layers: 2
        fusion_layers: 2
        windows: [3, 5]
      training: {epochs: 5, rate: 1.0e-3, warmup: [0.5], decay: [0.25]}
    mcan:
      features: regions
      model: {name: mcan, width: 48, heads: 4, ff_width: 96, dropout: 0.0, layers: 2}
      training: {epochs: 5, rate: 1.0e-3, warmup: [0.5], decay: [0.25]}
    mcan_grid:
      features: grid
      model: {name: mcan, width: 48, heads: 4, ff_width: 96, dropout: 0.0, layers: 2}
      training: {epochs: 5, rate: 1.0e-3, warmup: [0.5], decay: [0.25]}
    ca-gen-implicit:
      features: regions
      model:
        name: ca-gen
        graph: implicit
        layers: 2
        width: 48
        heads: 4
        gru_width: 24
        fusion_width: 48
        fusion_rank: 4
        dropout: 0.0
        classifier_dropout: 0.0
      training:
        epochs: 6
        rate: 1.0e-2
        decay: [0.25]
        optimiser: adamax
        betas: [0.9, 0.999]
        epsilon: 1.0e-8
    ca-gen-spatial:
      features: regions
      model:
        name: ca-gen
        graph: spatial
        layers: 2
        width: 48
        heads: 4
        gru_width: 24
        fusion_width: 48
        fusion_rank: 4
        dropout: 0.0
        classifier_dropout: 0.0
      training:
        epochs: 6
        rate: 1.0e-2
        decay: [0.25]
        optimiser: adamax
        betas: [0.9, 0.999]
        epsilon: 1.0e-8
    blind:
      model: {name: blind, width: 48, dropout: 0.0}
      training: {epochs: 5, rate: 1.0e-3, warmup: [0.5], decay: [0.25]}
    ted-acg:
      task: captioning
      features: regions
      model:
        name: acg
        width: 48
        heads: 4
        ff_width: 96
        encoder_layers: 2
        decoder_layers: 1
        dropout: 0.0
        feature_dropout: 0.0
      training: {epochs: 4, batch_size: 20, rate: 3.0e-3, decay: [0.25]}
      scheduled_sampling: {every: 3}
      self_critical:
        training: {epochs: 1, batch_size: 20, rate: 2.0e-4}
    blind-captioner:
      task: captioning
      model:
        {name: blind-captioner, width: 48, heads: 4, ff_width: 96, decoder_layers: 1, dropout: 0.0}
      training: {epochs: 4, batch_size: 20, rate: 3.0e-3, decay: [0.25]}
      self_critical:
        training: {epochs: 1, batch_size: 20, rate: 2.0e-4}
    vilbert:
      task: pretraining
      features: regions
      model:
        name: vilbert
        bert: null
        depth: 1
        width: 48
        heads: 4
        ff_width: 96
        joint_width: 48
        joint_heads: 4
        initial_sd: 0.1
        dropout: 0.0
        classifier_dropout: 0.0
      training: {epochs: 12, batch_size: 64, rate: 3.0e-3, ramp_share: 0.1, ramp_down: true}
      transfer:
        vqa:
          max_words: 16
          training: {epochs: 5, batch_size: 64, rate: 2.0e-3, ramp_share: 0.1, ramp_down: true}
        vcr:
          max_words: 80
          training: {epochs: 2, batch_size: 16, rate: 1.0e-3, ramp_share: 0.1, ramp_down: true}
        grounding:
          max_words: 20
          training: {epochs: 3, batch_size: 64, rate: 2.0e-3, ramp_share: 0.1, ramp_down: true}
        retrieval:
          max_words: 30
          neighbours: 100
          training: {epochs: 4, batch_size: 32, rate: 1.0e-3, ramp_share: 0.1, ramp_down: true}
        zero_shot: {max_words: 30}
  ensembles:
    ca-gen: {implicit: ca-gen-implicit, spatial: ca-gen-spatial, weight: 0.5}
  resources:
    prepare: {threads: 1, mem_mb: 1000}
    extract: {threads: 1, mem_mb: 2000}
    train: {threads: 1, mem_mb: 2000}

# A few thousand real photographs, real extractors and narrow models.
sample:
  data:
    images: {train: 1500, val: 750}
    seed: 0
  vqa_cp: resplit
  text: {glove_width: 50, min_answer_count: 2, answers_from: train}
  parser: {kind: pretrained, shards: 2}
  captions:
    images: {train: 2000, val: 250, test: 250}
    min_word_count: 4
  features:
    regions:
      extractor: detr
      model: facebook/detr-resnet-50
      regions: 36
      short_side: 320
      long_side: 544
      shards: 2
    grid: {extractor: timm, model: timm/resnext50_32x4d.a1h_in1k, cells: 8, side: 256, shards: 2}
  commonsense:
    backbone: {model: timm/resnet18.a1_in1k, short_side: 256, long_side: 320}
    model: {frozen: true, pyramid_width: 32, width: 1024}
    training: {epochs: 2, batch_size: 8, rate: 5.0e-4, decay: [0.25]}
  vilbert:
    corpus: coco
    images: {train: 300, val: 100}
    zero_shot_on: karpathy
  experiments:
    vl-cmfnet:
      features: grid
      model:
        name: vl-cmfnet
        width: 64
        heads: 4
        ff_width: 128
        mlp_width: 64
        language_layers: 2
        vision_layers: 2
        fusion_layers: 2
      training: {epochs: 8, rate: 1.0e-3, warmup: [0.5], decay: [0.25]}
    mcan:
      features: regions
      model: {name: mcan, width: 64, heads: 4, ff_width: 128, layers: 2}
      training: {epochs: 8, rate: 1.0e-3, warmup: [0.5], decay: [0.25]}
    mcan_grid:
      features: grid
      model: {name: mcan, width: 64, heads: 4, ff_width: 128, layers: 2}
      training: {epochs: 8, rate: 1.0e-3, warmup: [0.5], decay: [0.25]}
    ca-gen-implicit:
      features: regions
      model:
        name: ca-gen
        graph: implicit
        layers: 2
        width: 64
        heads: 4
        gru_width: 32
        fusion_width: 64
        fusion_rank: 4
        dropout: 0.0
        classifier_dropout: 0.1
      training:
        epochs: 5
        batch_size: 16
        rate: 4.0e-3
        decay: [0.25]
        optimiser: adamax
        betas: [0.9, 0.999]
        epsilon: 1.0e-8
    ca-gen-spatial:
      features: regions
      model:
        name: ca-gen
        graph: spatial
        layers: 2
        width: 64
        heads: 4
        gru_width: 32
        fusion_width: 64
        fusion_rank: 4
        dropout: 0.0
        classifier_dropout: 0.1
      training:
        epochs: 5
        batch_size: 16
        rate: 4.0e-3
        decay: [0.25]
        optimiser: adamax
        betas: [0.9, 0.999]
        epsilon: 1.0e-8
    blind:
      model: {name: blind, width: 64}
      training: {epochs: 8, rate: 1.0e-3, warmup: [0.5], decay: [0.25]}
    ted-acg:
      task: captioning
      features: regions
      model:
        name: acg
        width: 128
        heads: 4
        ff_width: 256
        encoder_layers: 2
        decoder_layers: 2
        dropout: 0.2
        feature_dropout: 0.3
      training:
        epochs: 12
        batch_size: 10
        rate: 1.0e-3
        ramp_steps: 100
        decay: [0.5, 0.25, 0.1]
        optimiser: adamw
        weight_decay: 0.1
      scheduled_sampling: {}
      self_critical:
        baseline: other-samples
        training: {epochs: 4, batch_size: 10, rate: 2.0e-4, decay: [0.25]}
    blind-captioner:
      task: captioning
      model: {name: blind-captioner, width: 128, heads: 4, ff_width: 256, decoder_layers: 2}
      training: {epochs: 3, batch_size: 10, rate: 1.0e-3, ramp_steps: 100, decay: [0.25]}
    vilbert:
      task: pretraining
      features: regions
      model:
        name: vilbert
        bert: google/bert_uncased_L-2_H-128_A-2
        depth: 1
        width: 128
        heads: 4
        ff_width: 128
        joint_width: 128
        joint_heads: 4
        initial_sd: 0.05
        dropout: 0.0
      training: {epochs: 6, batch_size: 64, rate: 1.0e-3, ramp_share: 0.1, ramp_down: true}
      transfer:
        vqa:
          max_words: 16
          training: {epochs: 6, batch_size: 32, rate: 5.0e-4, ramp_share: 0.1, ramp_down: true}
        vcr:
          max_words: 80
          training: {epochs: 2, batch_size: 16, rate: 2.0e-4, ramp_share: 0.1, ramp_down: true}
        grounding:
          max_words: 20
          training: {epochs: 10, batch_size: 16, rate: 5.0e-4, ramp_share: 0.1, ramp_down: true}
        retrieval:
          max_words: 30
          neighbours: 20
          training: {epochs: 3, batch_size: 16, rate: 1.0e-4, ramp_share: 0.1, ramp_down: true}
        zero_shot: {max_words: 30}
  ensembles:
    ca-gen: {implicit: ca-gen-implicit, spatial: ca-gen-spatial, weight: 0.5}
  resources:
    prepare: {threads: 1, mem_mb: 4000}
    extract: {threads: 1, mem_mb: 4000}
    train: {threads: 1, mem_mb: 4000}

# The full datasets, with the papers' sizes and schedules. Needs a GPU.
paper:
  data:
    images: null
  # The folder with VQA-CP v2's four files. Until it is given, those experiments wait.
  vqa_cp: null
  text: {glove_width: 300, min_answer_count: 9, answers_from: train+val}
  parser: {kind: pretrained, shards: 8}
  captions: {images: null, min_word_count: 6, beam: 3}
  features:
    bottom-up: {extractor: bottom-up, release: lxmert, shards: 16, instead: regions}
    x-152: {extractor: x-152, instead: grid}
    regions:
      extractor: detr
      model: facebook/detr-resnet-50
      regions: 36
      short_side: 800
      long_side: 1333
      shards: 16
    grid:
      extractor: timm
      model: timm/resnext50_32x4d.a1h_in1k
      cells: 8
      side: 512
      shards: 16
      batch_size: 32
  commonsense:
    backbone: {model: timm/resnet101.tv_in1k, short_side: 800, long_side: 1333}
    model: {frozen: false, pyramid_width: 256, width: 1024}
    training:
      epochs: 17
      batch_size: 8
      rate: 5.0e-4
      decay: [0.1, 0.1, 0.1, 0.01, 0.01, 0.01]
      ramp_steps: 500
      ramp_from: 0.3333
      optimiser: sgd
      weight_decay: 1.0e-4
  vilbert:
    corpus: conceptual-captions
    # The crawl asks other people's servers for 3.3 million images, so it waits for your consent.
    crawl: {consent: false, shards: 64}
    zero_shot_on: flickr30k
  experiments:
    vl-cmfnet:
      features: x-152
      model:
        name: vl-cmfnet
        width: 512
        heads: 8
        ff_width: 2048
        mlp_width: 512
        language_layers: 10
        vision_layers: 10
        fusion_layers: 10
      training: {epochs: 16, rate: 5.0e-5, warmup: [0.5, 1, 1.5], decay: [0.25, 0.0625, 0.015625]}
    mcan:
      features: bottom-up
      model: {name: mcan, width: 512, heads: 8, ff_width: 2048, layers: 6}
      training: {epochs: 13, rate: 1.0e-4, warmup: [0.25, 0.5, 0.75], decay: [0.2, 0.2, 0.04]}
    mcan_grid:
      features: x-152
      model: {name: mcan, width: 512, heads: 8, ff_width: 2048, layers: 6}
      training: {epochs: 13, rate: 1.0e-4, warmup: [0.25, 0.5, 0.75], decay: [0.2, 0.2, 0.04]}
    ca-gen-implicit:
      features: bottom-up
      model:
        name: ca-gen
        graph: implicit
        layers: 2
        width: 1024
        heads: 16
        gru_width: 300
        fusion_width: 1200
        fusion_rank: 15
      training:
        epochs: 15
        batch_size: 128
        rate: 7.0e-4
        decay: [0.5, 0.5, 0.25, 0.25, 0.125, 0.125, 0.0625, 0.0625]
        optimiser: adamax
        betas: [0.9, 0.999]
        epsilon: 1.0e-8
    ca-gen-spatial:
      features: bottom-up
      model:
        name: ca-gen
        graph: spatial
        layers: 2
        width: 1024
        heads: 16
        gru_width: 300
        fusion_width: 1200
        fusion_rank: 15
      training:
        epochs: 15
        batch_size: 128
        rate: 7.0e-4
        decay: [0.5, 0.5, 0.25, 0.25, 0.125, 0.125, 0.0625, 0.0625]
        optimiser: adamax
        betas: [0.9, 0.999]
        epsilon: 1.0e-8
    blind:
      model: {name: blind, width: 512}
      training: {epochs: 13, rate: 1.0e-4, warmup: [0.25, 0.5, 0.75], decay: [0.2, 0.2, 0.04]}
    ted-acg:
      task: captioning
      features: bottom-up
      model: {name: acg, width: 512, heads: 8, ff_width: 2048, encoder_layers: 3, decoder_layers: 3}
      training: {epochs: 15, batch_size: 10, rate: 3.0e-4, betas: [0.9, 0.999], epsilon: 1.0e-6}
      scheduled_sampling: {rise: 0.05, every: 5}
      self_critical:
        training: {epochs: 15, batch_size: 10, rate: 1.0e-5, betas: [0.9, 0.999], epsilon: 1.0e-6}
    blind-captioner:
      task: captioning
      model: {name: blind-captioner, width: 512, heads: 8, ff_width: 2048, decoder_layers: 3}
      training: {epochs: 1, batch_size: 10, rate: 3.0e-4, betas: [0.9, 0.999], epsilon: 1.0e-6}
    vilbert:
      task: pretraining
      features: regions
      model:
        name: vilbert
        bert: google-bert/bert-base-uncased
        depth: 6
        width: 1024
        heads: 8
        ff_width: 1024
        joint_width: 1024
        joint_heads: 8
      training:
        epochs: 10
        batch_size: 512
        rate: 1.0e-4
        rate_factors: {bert: 0.1}
        ramp_down: true
        ramp_share: 0.1
        optimiser: adamw
        betas: [0.9, 0.999]
        epsilon: 1.0e-6
        weight_decay: 0.01
        clip_norm: 1.0
      transfer:
        vqa:
          max_words: 16
          training:
            epochs: 20
            batch_size: 256
            rate: 4.0e-5
            rate_factors: {answer: 2.5}
            decay: [0.1, 0.1, 0.1, 0.1, 0.01, 0.01, 0.01, 0.01]
            ramp_share: 0.1
            optimiser: adamw
            betas: [0.9, 0.999]
            epsilon: 1.0e-6
            weight_decay: 0.01
            clip_norm: 1.0
        vqa_test:
          max_words: 16
          training:
            epochs: 20
            batch_size: 256
            rate: 4.0e-5
            rate_factors: {answer: 2.5}
            decay: [0.1, 0.1, 0.1, 0.1, 0.01, 0.01, 0.01, 0.01]
            ramp_share: 0.1
            optimiser: adamw
            betas: [0.9, 0.999]
            epsilon: 1.0e-6
            weight_decay: 0.01
            clip_norm: 1.0
        vcr:
          submission: true
          max_words: 80
          training:
            epochs: 20
            batch_size: 64
            rate: 2.0e-5
            decay: [0.1, 0.1, 0.1, 0.1, 0.01, 0.01, 0.01, 0.01]
            ramp_share: 0.1
            optimiser: adamw
            betas: [0.9, 0.999]
            epsilon: 1.0e-6
            weight_decay: 0.01
            clip_norm: 1.0
        grounding:
          max_words: 20
          training:
            epochs: 20
            batch_size: 256
            rate: 4.0e-5
            decay: [0.1, 0.1, 0.1, 0.1, 0.01, 0.01, 0.01, 0.01]
            ramp_share: 0.1
            optimiser: adamw
            betas: [0.9, 0.999]
            epsilon: 1.0e-6
            weight_decay: 0.01
            clip_norm: 1.0
        retrieval:
          max_words: 30
          training:
            epochs: 20
            batch_size: 64
            rate: 2.0e-5
            decay: [0.1, 0.1, 0.1, 0.1, 0.01, 0.01, 0.01, 0.01]
            ramp_share: 0.1
            optimiser: adamw
            betas: [0.9, 0.999]
            epsilon: 1.0e-6
            weight_decay: 0.01
            clip_norm: 1.0
        zero_shot: {max_words: 30}
  ensembles:
    ca-gen: {implicit: ca-gen-implicit, spatial: ca-gen-spatial, weight: 0.5}
  resources:
    prepare: {threads: 4, mem_mb: 6000}
    extract: {threads: 8, mem_mb: 12000}
    train: {threads: 4, mem_mb: 16000}
    runs:
      vilbert: {processes: 4, at_once: 64}
      "*-vcr": {at_once: 8}
      "*-retrieval": {at_once: 16}
      vilbert*: {at_once: 64}
      single-stream*: {at_once: 64}
      vc-rcnn: {at_once: 2}
