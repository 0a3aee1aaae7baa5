rwengine_test(ops_test rwengine_ops)
