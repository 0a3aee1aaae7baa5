rwengine_library(rwengine_rewrite .)
target_link_libraries(rwengine_rewrite PUBLIC rwengine_lang)
