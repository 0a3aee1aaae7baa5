rwengine_test(gradients_test rwengine_jobs)
target_sources(gradients_test PRIVATE ../models/shipped.cpp ../runtime/cpu/trial.cpp
               ../engine/io/scratch.cpp)
