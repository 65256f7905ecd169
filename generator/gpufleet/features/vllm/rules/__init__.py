"""Whether a served model fits, starts, is safe to expose and can scale."""
