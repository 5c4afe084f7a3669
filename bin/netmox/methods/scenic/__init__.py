"""SCENIC (Aibar et al. 2017): co-expression modules, pruned to regulons by cisTarget."""
