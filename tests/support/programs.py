"""The conda-forge programs that tests compare the product with."""

AGE = ("age=1.3.1",)
FLUX = ("flux=2.8.8",)
OC = ("openshift-cli=4.20.2",)
