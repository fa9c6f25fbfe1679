import { FatalError, messageOf, type ConfigProblem } from '../../sdk/index.ts'
import { asNewConnector, asObject, parseDocument, type NewConnector } from './documents.ts'
import { parseProperties } from './properties.ts'
import { lineAt, readTextFile } from './text-file.ts'

export interface ConnectorFile extends NewConnector {
  /** Says what is wrong, after the file's name and the line of the key, if the key is there. */
  readonly locate: (problem: ConfigProblem) => string
}

/** What `POST /connectors` takes, or a bare config that holds its name. */
function fromDocument(document: unknown, path: string): NewConnector {
  try {
    const fields = asObject(document, 'The file')
    const isBare = !('config' in fields)
    const name = typeof fields.name === 'string' ? fields.name.trim() : undefined
    return asNewConnector(isBare ? { name, config: { ...fields, name: name ?? '' } } : fields)
  } catch (error) {
    throw new FatalError(`${path}: ${messageOf(error)}`)
  }
}

/** Reads a connector from JSON or from properties, as Connect's standalone mode does. */
export async function readConnectorFile(path: string): Promise<ConnectorFile> {
  const text = await readTextFile(path)
  if (!/\.json$/i.test(path) && !/^\s*[{[]/.test(text)) {
    const { values, origins } = parseProperties(text, path)
    return { ...fromDocument(values, path), locate: ({ key, message }) => `${origins.get(key) ?? path}: ${message}` }
  }
  let document: unknown
  try {
    document = parseDocument(text)
  } catch (error) {
    throw new FatalError(`${path}: ${messageOf(error)}`)
  }
  const locate = ({ key, message }: ConfigProblem): string => {
    const position = text.indexOf(JSON.stringify(key))
    return `${path}${position < 0 ? '' : `, line ${lineAt(text, position)}`}: ${message}`
  }
  return { ...fromDocument(document, path), locate }
}
