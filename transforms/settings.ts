import { boolean, compileJavaPattern, ConfigError, list, messageOf, oneOf, type Setting } from '../sdk/index.ts'

export const KAFKA_PACKAGE = 'org.apache.kafka.connect.transforms'

export const nullToDefault = {
  'replace.null.with.default': boolean({
    doc: "Whether a null field is read as its schema's default.",
    default: true,
  }),
}

/** A flag whose default is Java's. The runtime turns it the other way for Penstock's own sinks. */
export function javaFlag(javaDefault: boolean, doc: string): Setting<boolean> {
  const ours = `It is ${javaDefault ? 'off' : 'on'} unless the sink stands in for a Java one.`
  return boolean({ doc: `${doc} ${ours}`, default: javaDefault })
}

export const fieldSyntax = {
  'field.syntax.version': oneOf(['V1', 'V2'], {
    doc: 'Under V1 a dot is part of a name. Under V2 it leads into a nested field, and backticks quote a name.',
    default: 'V1',
  }),
}

/** A list with no empty item. Without a default it needs at least one. */
export function itemList(options: {
  readonly doc: string
  readonly default?: readonly string[]
  readonly aliases?: readonly string[]
  readonly mayRepeat?: true
}): Setting<readonly string[]> {
  const setting = list(options)
  const read = (text: string): readonly string[] => {
    const items = setting.read(text)
    if (text === '' && options.default === undefined) throw new Error('The list must not be empty')
    if (text !== '' && items.length !== text.split(',').length) throw new Error('The list has an empty item')
    if (!options.mayRepeat && new Set(items).size < items.length) throw new Error('The list has an item twice')
    return items
  }
  return { ...setting, read }
}

export function notEmpty(text: string): string | undefined {
  return text === '' ? 'String must be non-empty' : undefined
}

export function isJavaPattern(source: string): undefined {
  compileJavaPattern(source)
}

export function isNonEmptyJavaPattern(source: string): string | undefined {
  isJavaPattern(source)
  return notEmpty(source)
}

export function refuse(key: string, reason: string): never {
  throw new ConfigError([{ key, message: `Invalid value for configuration ${key}: ${reason}` }])
}

/** Blames whatever `read` throws on the key. */
export function readingKey<Result>(key: string, read: () => Result): Result {
  try {
    return read()
  } catch (error) {
    return refuse(key, messageOf(error))
  }
}
