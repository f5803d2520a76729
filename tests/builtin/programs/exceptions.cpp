#include <iostream>
#include <stdexcept>

struct Loud {
    ~Loud() { std::cout << '~'; }
};

__attribute__((noinline)) void descend(int depth) {
    Loud loud;
    if (depth == 0) throw std::runtime_error("bottom");
    descend(depth - 1);
}

int main() {
    for (int depth = 0; depth < 20; depth++) try {
            descend(depth);
        } catch (const std::exception &error) {
            std::cout << error.what() << '\n';
        }
}
