from online_curriculum.gate._rule import FeatureTable as Rows  # ALIAS  # noqa: F401
