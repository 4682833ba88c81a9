"""Item models, pools and ability estimation. Each formula of item response theory stands here once."""
