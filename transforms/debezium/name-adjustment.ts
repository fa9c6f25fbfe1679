import { oneOf, type Setting } from '../../sdk/index.ts'

type Mode = 'none' | 'avro' | 'avro_unicode'

export function adjustmentSetting(what: string): Setting<Mode> {
  return oneOf(['none', 'avro', 'avro_unicode'], {
    doc: `How ${what} are made valid for Avro: "avro" puts _ for a character that is not, "avro_unicode" puts _uXXXX.`,
    default: 'none',
  })
}

export function adjustName(name: string, mode: Mode): string {
  if (mode === 'none') return name
  if (mode === 'avro') return name.replace(/[^\w.]/g, '_').replace(/^\.|^(?=\d)/, '_')
  return name.replace(/^[^a-z]|[^a-z\d.]/gi, (char) => `_u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)
}
