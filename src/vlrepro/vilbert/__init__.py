"""Where a ViLBERT's first weights come from: a BERT, a pre-training, or the authors' checkpoint."""
