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

# Each is an experiment or an ensemble of the chosen scale, with a few settings replaced.
variants:
  ca-gen-cp: {base: ca-gen, task: vqa-cp, ablation: false}
  blind-cp: {base: blind, task: vqa-cp, ablation: false}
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

# Drawn scenes. Needs no network and no GPU.
demo:
  data:
    images: {train: 3000, val: 500}
    seed: 0
  vqa_cp: resplit
  text: {glove_width: 50, min_answer_count: 2, answers_from: train}
  parser: {kind: trained, steps: 200}
  features:
    regions: {extractor: seeded-regions, width: 64}
    grid: {extractor: seeded-grid, width: 64, cells: 4}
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
  features:
    regions:
      extractor: detr
      model: facebook/detr-resnet-50
      regions: 36
      short_side: 320
      long_side: 544
      shards: 4
    grid: {extractor: timm, model: timm/resnext50_32x4d.a1h_in1k, cells: 8, side: 256, shards: 2}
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
      training:
        epochs: 8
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
      training:
        epochs: 8
        rate: 4.0e-3
        decay: [0.25]
        optimiser: adamax
        betas: [0.9, 0.999]
        epsilon: 1.0e-8
    blind:
      model: {name: blind, width: 64}
      training: {epochs: 8, rate: 1.0e-3, warmup: [0.5], decay: [0.25]}
  ensembles:
    ca-gen: {implicit: ca-gen-implicit, spatial: ca-gen-spatial, weight: 0.5}
  resources:
    prepare: {threads: 1, mem_mb: 4000}
    extract: {threads: 1, mem_mb: 4000}
    train: {threads: 1, mem_mb: 4000}

# All of VQA v2, with the papers' sizes and schedules. Needs a GPU.
paper:
  data:
    images: null
  # The folder with VQA-CP v2's four files. Until it is given, those experiments wait.
  vqa_cp: null
  text: {glove_width: 300, min_answer_count: 9, answers_from: train+val}
  parser: {kind: pretrained, shards: 8}
  features:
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
  experiments:
    vl-cmfnet:
      features: grid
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
      features: regions
      model: {name: mcan, width: 512, heads: 8, ff_width: 2048, layers: 6}
      training: {epochs: 13, rate: 1.0e-4, warmup: [0.25, 0.5, 0.75], decay: [0.2, 0.2, 0.04]}
    mcan_grid:
      features: grid
      model: {name: mcan, width: 512, heads: 8, ff_width: 2048, layers: 6}
      training: {epochs: 13, rate: 1.0e-4, warmup: [0.25, 0.5, 0.75], decay: [0.2, 0.2, 0.04]}
    ca-gen-implicit:
      features: regions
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
      features: regions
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
  ensembles:
    ca-gen: {implicit: ca-gen-implicit, spatial: ca-gen-spatial, weight: 0.5}
  resources:
    prepare: {threads: 4, mem_mb: 6000}
    extract: {threads: 8, mem_mb: 12000}
    train: {threads: 4, mem_mb: 16000}
