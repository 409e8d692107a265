// Unicode has two ways to write "é": as one character (NFC), as keyboards type it, or as "e" and an
// accent (NFD), as macOS names its files. They look the same, so names are compared in the second.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "tiny_ortho/core/text.hpp"

namespace tiny_ortho::text {
namespace accents {

// Each accent, and then pairs: a letter with it, and that letter without. These are Unicode 14's
// canonical decompositions of Latin, modern Greek, Cyrillic, Arabic, Indic and Japanese letters.
// clang-format off
inline constexpr std::pair<std::string_view, std::string_view> table[] = {
    {"\u0300", "ÀA ÈE ÌI ÒO ÙU àa èe ìi òo ùu ǛÜ ǜü ǸN ǹn ЀЕ ЍИ ѐе ѝи ḔĒ ḕē ṐŌ ṑō ẀW ẁw ẦÂ ầâ ẰĂ "
               "ằă ỀÊ ềê ỒÔ ồô ỜƠ ờơ ỪƯ ừư ỲY ỳy"},
    {"\u0301", "ÁA ÉE ÍI ÓO ÚU ÝY áa ée íi óo úu ýy ĆC ćc ĹL ĺl ŃN ńn ŔR ŕr ŚS śs ŹZ źz ǗÜ ǘü ǴG "
               "ǵg ǺÅ ǻå ǼÆ ǽæ ǾØ ǿø ΆΑ ΈΕ ΉΗ ΊΙ ΌΟ ΎΥ ΏΩ ΐϊ άα έε ήη ίι ΰϋ όο ύυ ώω ϓϒ ЃГ ЌК ѓг "
               "ќк ḈÇ ḉç ḖĒ ḗē ḮÏ ḯï ḰK ḱk ḾM ḿm ṌÕ ṍõ ṒŌ ṓō ṔP ṕp ṸŨ ṹũ ẂW ẃw ẤÂ ấâ ẮĂ ắă ẾÊ ếê "
               "ỐÔ ốô ỚƠ ớơ ỨƯ ứư"},
    {"\u0302", "ÂA ÊE ÎI ÔO ÛU âa êe îi ôo ûu ĈC ĉc ĜG ĝg ĤH ĥh ĴJ ĵj ŜS ŝs ŴW ŵw ŶY ŷy ẐZ ẑz ẬẠ "
               "ậạ ỆẸ ệẹ ỘỌ ộọ"},
    {"\u0303", "ÃA ÑN ÕO ãa ñn õo ĨI ĩi ŨU ũu ṼV ṽv ẪÂ ẫâ ẴĂ ẵă ẼE ẽe ỄÊ ễê ỖÔ ỗô ỠƠ ỡơ ỮƯ ữư ỸY "
               "ỹy"},
    {"\u0304", "ĀA āa ĒE ēe ĪI īi ŌO ōo ŪU ūu ǕÜ ǖü ǞÄ ǟä ǠȦ ǡȧ ǢÆ ǣæ ǬǪ ǭǫ ȪÖ ȫö ȬÕ ȭõ ȰȮ ȱȯ ȲY "
               "ȳy ӢИ ӣи ӮУ ӯу ḠG ḡg ḸḶ ḹḷ ṜṚ ṝṛ"},
    {"\u0306", "ĂA ăa ĔE ĕe ĞG ğg ĬI ĭi ŎO ŏo ŬU ŭu ЎУ ЙИ йи ўу ӁЖ ӂж ӐА ӑа ӖЕ ӗе ḜȨ ḝȩ ẶẠ ặạ"},
    {"\u0307", "ĊC ċc ĖE ėe ĠG ġg İI ŻZ żz ȦA ȧa ȮO ȯo ḂB ḃb ḊD ḋd ḞF ḟf ḢH ḣh ṀM ṁm ṄN ṅn ṖP ṗp "
               "ṘR ṙr ṠS ṡs ṤŚ ṥś ṦŠ ṧš ṨṢ ṩṣ ṪT ṫt ẆW ẇw ẊX ẋx ẎY ẏy ẛſ"},
    {"\u0308", "ÄA ËE ÏI ÖO ÜU äa ëe ïi öo üu ÿy ŸY ΪΙ ΫΥ ϊι ϋυ ϔϒ ЁЕ ЇІ ёе їі ӒА ӓа ӚӘ ӛә ӜЖ ӝж "
               "ӞЗ ӟз ӤИ ӥи ӦО ӧо ӪӨ ӫө ӬЭ ӭэ ӰУ ӱу ӴЧ ӵч ӸЫ ӹы ḦH ḧh ṎÕ ṏõ ṺŪ ṻū ẄW ẅw ẌX ẍx ẗt"},
    {"\u0309", "ẢA ảa ẨÂ ẩâ ẲĂ ẳă ẺE ẻe ỂÊ ểê ỈI ỉi ỎO ỏo ỔÔ ổô ỞƠ ởơ ỦU ủu ỬƯ ửư ỶY ỷy"},
    {"\u030A", "ÅA åa ŮU ůu ẘw ẙy"}, {"\u030B", "ŐO őo ŰU űu ӲУ ӳу"},
    {"\u030C", "ČC čc ĎD ďd ĚE ěe ĽL ľl ŇN ňn ŘR řr ŠS šs ŤT ťt ŽZ žz ǍA ǎa ǏI ǐi ǑO ǒo ǓU ǔu ǙÜ "
               "ǚü ǦG ǧg ǨK ǩk ǮƷ ǯʒ ǰj ȞH ȟh"},
    {"\u030F", "ȀA ȁa ȄE ȅe ȈI ȉi ȌO ȍo ȐR ȑr ȔU ȕu ѶѴ ѷѵ"},
    {"\u0311", "ȂA ȃa ȆE ȇe ȊI ȋi ȎO ȏo ȒR ȓr ȖU ȗu"}, {"\u031B", "ƠO ơo ƯU ưu"},
    {"\u0323", "ḄB ḅb ḌD ḍd ḤH ḥh ḲK ḳk ḶL ḷl ṂM ṃm ṆN ṇn ṚR ṛr ṢS ṣs ṬT ṭt ṾV ṿv ẈW ẉw ẒZ ẓz ẠA "
               "ạa ẸE ẹe ỊI ịi ỌO ọo ỢƠ ợơ ỤU ụu ỰƯ ựư ỴY ỵy"},
    {"\u0324", "ṲU ṳu"}, {"\u0325", "ḀA ḁa"}, {"\u0326", "ȘS șs ȚT țt"},
    {"\u0327", "ÇC çc ĢG ģg ĶK ķk ĻL ļl ŅN ņn ŖR ŗr ŞS şs ŢT ţt ȨE ȩe ḐD ḑd ḨH ḩh"},
    {"\u0328", "ĄA ąa ĘE ęe ĮI įi ŲU ųu ǪO ǫo"}, {"\u032D", "ḒD ḓd ḘE ḙe ḼL ḽl ṊN ṋn ṰT ṱt ṶU ṷu"},
    {"\u032E", "ḪH ḫh"}, {"\u0330", "ḚE ḛe ḬI ḭi ṴU ṵu"},
    {"\u0331", "ḆB ḇb ḎD ḏd ḴK ḵk ḺL ḻl ṈN ṉn ṞR ṟr ṮT ṯt ẔZ ẕz ẖh"}, {"\u0653", "\u0622\u0627"},
    {"\u0654", "\u0623\u0627 \u0624\u0648 \u0626\u064A \u06C0\u06D5 \u06C2\u06C1 \u06D3\u06D2"},
    {"\u0655", "\u0625\u0627"}, {"\u093C", "\u0929\u0928 \u0931\u0930 \u0934\u0933"},
    {"\u09BE", "\u09CB\u09C7"}, {"\u09D7", "\u09CC\u09C7"}, {"\u0B3E", "\u0B4B\u0B47"},
    {"\u0B56", "\u0B48\u0B47"}, {"\u0B57", "\u0B4C\u0B47"},
    {"\u0BBE", "\u0BCA\u0BC6 \u0BCB\u0BC7"}, {"\u0BD7", "\u0B94\u0B92 \u0BCC\u0BC6"},
    {"\u0C56", "\u0C48\u0C46"}, {"\u0CC2", "\u0CCA\u0CC6"},
    {"\u0CD5", "\u0CC0\u0CBF \u0CC7\u0CC6 \u0CCB\u0CCA"}, {"\u0CD6", "\u0CC8\u0CC6"},
    {"\u0D3E", "\u0D4A\u0D46 \u0D4B\u0D47"}, {"\u0D57", "\u0D4C\u0D46"},
    {"\u0DCA", "\u0DDA\u0DD9 \u0DDD\u0DDC"}, {"\u0DCF", "\u0DDC\u0DD9"},
    {"\u0DDF", "\u0DDE\u0DD9"}, {"\u102E", "\u1026\u1025"},
    {"\u3099", "がか ぎき ぐく げけ ごこ ざさ じし ずす ぜせ ぞそ だた ぢち づつ でて どと ばは "
               "びひ ぶふ べへ ぼほ ゔう ゞゝ ガカ ギキ グク ゲケ ゴコ ザサ ジシ ズス ゼセ ゾソ "
               "ダタ ヂチ ヅツ デテ ドト バハ ビヒ ブフ ベヘ ボホ ヴウ ヷワ ヸヰ ヹヱ ヺヲ ヾヽ"},
    {"\u309A", "ぱは ぴひ ぷふ ぺへ ぽほ パハ ピヒ プフ ペヘ ポホ"},
};
// clang-format on

// In UTF-8, each later byte of a character starts with the bits 10.
inline std::string_view first_character(std::string_view text) {
  const auto starts_another = [](unsigned char byte) { return (byte & 0xC0U) != 0x80; };
  return text.substr(0, std::find_if(text.begin() + 1, text.end(), starts_another) - text.begin());
}

// The syllables are numbered by their first consonant, their vowel and any last consonant.
inline std::string korean_letters_of(std::string_view syllable) {
  const int code = (syllable[0] & 0xF) << 12 | (syllable[1] & 0x3F) << 6 | (syllable[2] & 0x3F);
  const int number = code - 0xAC00;
  const auto utf8 = [](int letter) {
    return std::string{'\xE1', static_cast<char>(0x80 | (letter >> 6 & 0x3F)),
                       static_cast<char>(0x80 | (letter & 0x3F))};
  };
  return utf8(0x1100 + number / 28 / 21) + utf8(0x1161 + number / 28 % 21) +
         (number % 28 > 0 ? utf8(0x11A7 + number % 28) : "");
}

// Empty, if it has only one.
inline std::string parts_of(std::string_view character) {
  if (character.size() == 1) return {};
  if (character.size() == 3 && character >= "\uAC00" && character <= "\uD7A3")
    return korean_letters_of(character);
  static const auto parts = [] {
    std::map<std::string, std::string, std::less<>> all;
    for (const auto& [accent, pairs] : table) {
      for (const std::string& pair : split(pairs, ' ')) {
        const std::string letter(first_character(pair));
        all[letter] = pair.substr(letter.size()).append(accent);
      }
    }
    return all;
  }();
  const auto found = parts.find(character);
  return found == parts.end() ? "" : found->second;
}

}  // namespace accents

/// With each accent as a character of its own. Bytes that are not UTF-8 stay as they are.
inline std::string decomposed(std::string_view name) {
  std::string result;
  while (!name.empty()) {
    const std::string_view character = accents::first_character(name);
    const std::string parts = accents::parts_of(character);
    result += parts.empty() ? std::string(character) : decomposed(parts);
    name.remove_prefix(character.size());
  }
  return result;
}

/// The same for names that differ only in how accents are written, or in the case of A to Z.
inline std::string folded(std::string_view name) { return lower_case(decomposed(name)); }

}  // namespace tiny_ortho::text
