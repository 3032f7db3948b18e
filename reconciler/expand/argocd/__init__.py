"""Applications, ApplicationSets and projects."""
