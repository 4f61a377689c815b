package protocol

// CallbackCAVariable holds, as PEM, the authorities to trust for Instructions.UploadURL.
const CallbackCAVariable = "WAKELINE_CALLBACK_CA"
