import dotProperties from 'dot-properties'
import { FatalError, type RawConfig } from '../../sdk/index.ts'
import { readTextFile } from './text-file.ts'

/** Settings, each with the place that it came from, so that a wrong one can be pointed at. */
export interface Properties {
  readonly values: RawConfig
  readonly origins: ReadonlyMap<string, string>
}

export const NO_PROPERTIES: Properties = { values: {}, origins: new Map() }

// An odd run of backslashes ends in one that escapes.
const BROKEN_UNICODE_ESCAPE = /(?<!\\)(?:\\\\)*\\u(?![0-9a-fA-F]{4})/
const SPACES_AFTER_CONTINUATION = /(?<!\\)((?:\\\\)*\\)[ \t]+$/gm

/** Reads Java's properties format. Values are trimmed, as Connect trims them. */
export function parseProperties(source: string, fileName: string): Properties {
  const text = source.replace(/\r\n?/g, '\n').replace(SPACES_AFTER_CONTINUATION, '$1')
  const values = new Map<string, string>()
  const origins = new Map<string, string>()
  let line = 1
  let counted = 0
  for (const node of dotProperties.parseLines(text, true)) {
    if (!(node instanceof dotProperties.Pair)) continue
    const [start, , , end] = node.range
    for (; counted < start; counted++) if (text[counted] === '\n') line++
    const origin = `${fileName}, line ${line}`
    if (BROKEN_UNICODE_ESCAPE.test(text.slice(start, end))) {
      throw new FatalError(`${origin}: \\u must be followed by four hex digits. Write a backslash as \\\\.`)
    }
    const key = node.key.trim()
    if (/^[{["]/.test(key)) throw new FatalError(`${origin}: expected key=value. This must be a properties file.`)
    values.set(key, node.value.trim())
    origins.set(key, origin)
  }
  return { values: Object.fromEntries(values), origins }
}

export async function readProperties(path: string): Promise<Properties> {
  return parseProperties(await readTextFile(path), path)
}

const VARIABLE_PREFIX = 'CONNECT_'
const SEPARATORS: Readonly<Record<string, string>> = { _: '.', __: '_', ___: '-' }

/** Lays `CONNECT_*` variables over the properties: `CONNECT_GROUP_ID` is `group.id`, `__` is `_` and `___` is `-`. */
export function withVariables(properties: Properties, variables: NodeJS.ProcessEnv): Properties {
  const values = new Map(Object.entries(properties.values))
  const origins = new Map(properties.origins)
  for (const [name, value] of Object.entries(variables)) {
    // Kubernetes sets CONNECT_REST_PORT=tcp://… by itself when a service is called connect-rest.
    if (!name.startsWith(VARIABLE_PREFIX) || value === undefined || value.startsWith('tcp://')) continue
    const key = name
      .slice(VARIABLE_PREFIX.length)
      .toLowerCase()
      .replace(/_{1,3}/g, (underscores) => SEPARATORS[underscores] ?? underscores)
    values.set(key, value.trim())
    origins.set(key, name)
  }
  return { values: Object.fromEntries(values), origins }
}
