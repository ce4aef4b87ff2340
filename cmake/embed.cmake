# Makes one file of the HTML report's page, its styles and its scripts, and writes it as a C array.
# An array, because MSVC limits the length of a string.
#
#   cmake -DPAGE=page.html -DOUTPUT=page.c -P embed.cmake

cmake_minimum_required(VERSION 3.21)

cmake_path(GET PAGE PARENT_PATH folder)
file(READ "${PAGE}" page)

function(inline pattern tag)
  string(REGEX MATCHALL "${pattern}" references "${page}")
  foreach(reference IN LISTS references)
    string(REGEX REPLACE "${pattern}" "\\1" name "${reference}")
    file(READ "${folder}/${name}" content)
    string(REPLACE "${reference}" "<${tag}>\n${content}</${tag}>" page "${page}")
  endforeach()
  set(page "${page}" PARENT_SCOPE)
endfunction()

inline("<link rel=\"stylesheet\" href=\"([a-z]+\\.css)\" />" style)
inline("<script src=\"([a-z]+\\.js)\"></script>" script)

string(HEX "${page}" bytes)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
string(REPLACE "0x0a," "0x0a,\n" bytes "${bytes}")
file(WRITE "${OUTPUT}" "extern const unsigned char nt_page[];\n"
                       "const unsigned char nt_page[] = {\n${bytes}0};\n")
