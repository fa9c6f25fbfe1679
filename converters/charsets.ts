type Decode = (bytes: Buffer) => string

const REPLACEMENT = '\ufffd'

/** Unlike the web's standard, Java keeps a byte order mark where the charset's name gives the order. */
function webDecoder(label: string): Decode {
  const decoder = new TextDecoder(label, { ignoreBOM: true })
  // Decoding as a stream avoids a shortcut in Node that takes windows-1252 for Latin-1.
  return (bytes) => decoder.decode(bytes, { stream: true }) + decoder.decode()
}

function utf32(littleEndian: boolean): Decode {
  return (bytes) => {
    let text = ''
    for (let at = 0; at + 4 <= bytes.length; at += 4) {
      const code = littleEndian ? bytes.readUInt32LE(at) : bytes.readUInt32BE(at)
      if (at > 0 || code !== 0xfeff) text += code > 0x10ffff ? REPLACEMENT : String.fromCodePoint(code)
    }
    return bytes.length % 4 === 0 ? text : text + REPLACEMENT
  }
}

/** Big-endian, unless a byte order mark says otherwise. */
function byMark(big: Decode, little: Decode): Decode {
  return (bytes) => (bytes[0] === 0xff && bytes[1] === 0xfe ? little : big)(bytes).replace(/^\ufeff/, '')
}

/** The decoder for a charset as Java names it. Malformed bytes become U+FFFD. Throws if there is none. */
export function charsetDecoder(name: string): Decode {
  const plain = name.toLowerCase().replace(/[-_]/g, '')
  if (plain === 'utf8') return (bytes) => bytes.toString()
  if (/^((iso)?88591|latin1|l1)$/.test(plain)) return (bytes) => bytes.toString('latin1')
  if (/^(us)?ascii$/.test(plain)) return (bytes) => bytes.toString('latin1').replace(/[\x80-\xff]/g, REPLACEMENT)
  if (plain === 'utf16' || plain === 'unicode') return byMark(webDecoder('utf-16be'), webDecoder('utf-16le'))
  if (plain === 'utf32') return byMark(utf32(false), utf32(true))
  if (plain === 'utf32be' || plain === 'utf32le') return utf32(plain === 'utf32le')
  for (const label of [name, name.replaceAll('_', '-')]) {
    try {
      return webDecoder(label)
    } catch {
      // Try the next spelling.
    }
  }
  throw new Error('Unsupported character set')
}
