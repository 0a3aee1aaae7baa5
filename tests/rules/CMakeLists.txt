rwengine_test(rules_test rwengine::rwengine)
