"""Where sound comes from: buffers, files, pipes and microphones."""
