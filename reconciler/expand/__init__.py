"""Flux's and Argo CD's objects, translated into child apps. Only this package knows them."""
