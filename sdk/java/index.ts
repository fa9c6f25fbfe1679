export {
  compileExactDateFormat,
  compileJavaDateFormat,
  type ExactDateFormat,
  type JavaDateFormat,
} from './date-format.ts'
export { guessValue } from './guess-value.ts'
export { compileJavaPattern, type JavaPattern } from './pattern.ts'
