"""ScoreDVI (Cheng, Liu and Tan, 2023). Numbers such as S13 cite its supplement."""
