# Run as a script: writes the .rw files under RULES into the C++ file OUTPUT.

file(GLOB_RECURSE names RELATIVE ${RULES} ${RULES}/*.rw)
set(entries "")
foreach(name ${names})
  file(READ ${RULES}/${name} text)
  string(APPEND entries "      {\"${name}\", R\"rw(${text})rw\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"engine/lang/load/built_in_files.h\"

std::span<const rw::lang::BuiltInFile> rw::lang::built_in_files() {
  static const BuiltInFile files[]{
${entries}  };
  return files;
}
")
