import converters from '../../../converters/index.ts'

/** A converter as the runtime makes it, by the end of its class name. It takes text as well as bytes. */
export async function createConverter(name: string, config = {}, role: 'key' | 'value' | 'header' = 'value') {
  const definition = converters.find((candidate) => candidate.name.endsWith(`.${name}`))!
  const convert = await definition.create(definition.config.parse(config), role)
  const call = (input, topic = 'topic', headers = []) =>
    convert(typeof input === 'string' ? Buffer.from(input) : input, topic, headers)
  return Object.assign(call, convert)
}

/** The bytes, with a few overwritten, put in or taken out. */
export function damaged(bytes: Buffer, edits: readonly (readonly [number, number, number])[]) {
  const result = [...bytes]
  for (const [place, kind, byte] of edits) {
    result.splice(place % (result.length + 1), kind % 3 === 0 ? 0 : 1, ...(kind % 3 === 1 ? [] : [byte]))
  }
  return Buffer.from(result)
}
