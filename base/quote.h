// Makes text from a client or a file fit for a message or the log.

#ifndef TENSORD_BASE_QUOTE_H_
#define TENSORD_BASE_QUOTE_H_

#include <cstddef>
#include <string>
#include <string_view>

namespace tensord {

// One line of UTF-8, with C's escapes, cut short after `max_bytes` of `text`.
std::string Printable(std::string_view text, size_t max_bytes = 128);

// The same in single quotes.
std::string Quote(std::string_view text);

}  // namespace tensord

#endif  // TENSORD_BASE_QUOTE_H_
