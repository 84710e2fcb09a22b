// Tones and speech. A browser allows neither until the user has clicked or typed on the page.

const [BEEP_S, BEEP_EVERY_S] = [0.12, 0.18];
const [BASE_HZ, HZ_PER_BEEP] = [550, 110];
const VOLUME = 0.3;

/** A voice that is not on this machine fails offline, and sends the links' names away. */
function localVoice() {
  const voices = globalThis.speechSynthesis?.getVoices().filter((v) => v.localService) ?? [];
  return voices.find(({ lang }) => lang.startsWith("en")) ?? voices[0];
}

export class Speaker {
  #audio;

  /** `onChange` is called when `canSound` or `canSpeak` may have changed. */
  constructor(signal, onChange) {
    const wake = () => {
      if (!navigator.userActivation.hasBeenActive || signal.aborted) return;
      this.#audio ??= Object.assign(new AudioContext(), { onstatechange: onChange });
      this.#audio.resume();
    };
    wake();
    for (const type of ["click", "keydown"]) addEventListener(type, wake, { signal });
    globalThis.speechSynthesis?.addEventListener("voiceschanged", onChange, { signal });
    signal.addEventListener("abort", () => this.#audio?.close());
  }

  get canSound() {
    return this.#audio?.state === "running";
  }

  get canSpeak() {
    return Boolean(localVoice());
  }

  /** More beeps are also higher. The words replace any that are still being said. */
  say(text, beeps) {
    if (!this.canSound) return;
    const audio = this.#audio;
    const volume = new GainNode(audio, { gain: VOLUME });
    volume.connect(audio.destination);
    for (let n = 0; n < beeps; n++) {
      const frequency = BASE_HZ + beeps * HZ_PER_BEEP;
      const tone = new OscillatorNode(audio, { type: "square", frequency });
      const startS = audio.currentTime + n * BEEP_EVERY_S;
      tone.connect(volume);
      tone.start(startS);
      tone.stop(startS + BEEP_S);
    }
    if (!this.canSpeak) return;
    speechSynthesis.cancel();
    const words = new SpeechSynthesisUtterance(text);
    speechSynthesis.speak(Object.assign(words, { voice: localVoice() }));
  }
}
